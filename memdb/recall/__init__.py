"""One search over many collections, whose best hits are written out for a prompt within a budget of tokens.

asking -> gathering -> relatedness -> weighing -> choosing -> writing
"""
