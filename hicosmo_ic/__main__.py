"""``python -m hicosmo_ic``."""

from .cli import main

raise SystemExit(main())
