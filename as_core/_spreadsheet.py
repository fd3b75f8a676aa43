"""Names in CSV files, which a spreadsheet must not run as formulas."""


def as_text(name: str) -> str:
    """The name, behind an apostrophe if it starts like a formula or with an apostrophe of its own."""
    return "'" + name if name.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r", "'")) else name
