"""``python -m ozgym`` is the ``ozgym`` command."""

from ozgym.cli import main

if __name__ == "__main__":
    main()
