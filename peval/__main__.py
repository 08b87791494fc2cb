"""`python -m peval`, which is the `peval` command."""

from peval.cli.main import main

if __name__ == "__main__":
    main()
