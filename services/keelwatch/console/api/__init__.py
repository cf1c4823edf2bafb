"""The routes that the pages use. Programs may use them too."""
