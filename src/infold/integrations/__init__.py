"""infold inside the HTTP clients and frameworks that people use. A module imports only the library that it serves."""
