"""Counts in sentences."""

from gettext import NullTranslations

ngettext = NullTranslations().ngettext  # the singular or the plural, by a number


def counted(count: int, singular: str, plural: str = "") -> str:
    """Such as `1 row` or `1,200 rows`. Give the plural unless it only adds an s."""
    return f"{count:,} {ngettext(singular, plural or f'{singular}s', count)}"
