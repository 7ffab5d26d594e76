"""What opens over a screen: editors, findings and questions."""
