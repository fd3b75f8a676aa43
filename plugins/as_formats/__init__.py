"""Other programs' forms of a model: readers of files, converters for pgmpy and pyAgrum, and CSV.

They are a plugin so that the core knows no format. Start at ``uai``, the simplest reader.
"""

lazy from .sheets import Sheet as Sheet
lazy from .sheets import read_sheet as read_sheet
lazy from .sheets import unescaped as unescaped
lazy from .spreadsheet import as_text as as_text
