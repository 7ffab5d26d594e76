"""The scripts that stand beside an exported model. `export/script.py` joins each with what it imports."""
