"""The one progress bar: `progress(work, title, total)`. It shows only on a terminal."""

from functools import partial

from tqdm import tqdm

progress = partial(tqdm, leave=False, disable=None, delay=1)
