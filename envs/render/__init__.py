"""Drawing with pygame. One painter per layout serves stills, episodes and the viewer."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
