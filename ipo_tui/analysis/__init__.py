"""Why a prompt scores as it does, and how it does on test images."""
