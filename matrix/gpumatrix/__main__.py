from ._cli import program

raise SystemExit(program())
