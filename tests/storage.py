"""Empty stores, as the variables that point a process at one."""

from kinemap.core.settings import Settings


class FolderStorage:
    def __init__(self, tmp_path_factory):
        self._folders = tmp_path_factory

    def fresh(self):
        return {"KINEMAP_HOME": str(self._folders.mktemp("home"))}


def settings_from(variables):
    ours = {name: value for name, value in variables.items() if name.startswith("KINEMAP_")}
    return Settings(**{name.removeprefix("KINEMAP_").lower(): value for name, value in ours.items()})
