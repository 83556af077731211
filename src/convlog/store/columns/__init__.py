"""The column index: the facts' short columns in memory, to scan under any filter."""
