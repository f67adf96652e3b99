"""The layers, a module for each family. `sampan.nn` exports them all."""
