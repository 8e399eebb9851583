"""`infold install`: agents that go through infold from now on, and the way to take that back."""
