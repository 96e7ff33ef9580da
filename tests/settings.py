import os
import tempfile

os.environ["PRATIQUE_HOME"] = tempfile.mkdtemp(prefix="pratique-tests-")

from console.settings import *  # noqa: F403 - the product's settings, with a throwaway home
