"""Drawing with pygame. One painter per layout serves stills, episodes and the viewer; none needs a display."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
