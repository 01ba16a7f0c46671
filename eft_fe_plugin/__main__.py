"""``python -m eft_fe_plugin`` is the ``eft-fe`` command."""

from eft_fe_plugin.cli.commands import main

if __name__ == "__main__":
    main()
