"""Python imports this as it starts, in the commands and server workers that the dry run launches."""

from tests.dry_run.stand_ins.patches import install

install(setattr)
