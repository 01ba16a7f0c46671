"""``python -m eft_fe_plugin`` is the ``eft-fe`` command."""

from eft_fe_plugin.cli import main

if __name__ == "__main__":
    main()
