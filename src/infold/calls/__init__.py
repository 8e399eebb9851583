"""What a tool call is: which files it reads, what its shell script runs, and what a client wraps its output in."""
