"""The .regstudio file: a ZIP archive of JSON and arrays. The manual's projects page defines it.

Every release opens the files of all earlier ones. So `saving` names each key explicitly, and stores
resolved values (features, levels, each partition's rows) in addition to the options behind them.
"""

from regstudio.project.file.archive import PROJECT_SUFFIX, is_project_file
from regstudio.project.file.loading import load_project
from regstudio.project.file.saving import save_project

__all__ = ["PROJECT_SUFFIX", "is_project_file", "load_project", "save_project"]
