"""`python -m infold`."""

from infold.cli import main

main()
