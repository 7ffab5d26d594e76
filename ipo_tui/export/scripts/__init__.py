"""The scripts that stand beside an exported model. `exports/script.py` joins each with what it imports."""
