"""Fast batch video tagging and training-data preprocessing.

`__init__.pyi` lists the public names. Each loads its module, and the libraries behind it, when first used.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
