"""Lets `python -m rightvoice` stand for the `rightvoice` command."""

from rightvoice.cli.main import main

if __name__ == "__main__":
    main()
