"""Result records and their files. Each stored format carries a version, and none holds a pickle."""
