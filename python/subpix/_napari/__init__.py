"""The plugin for napari. `napari.yaml` lists its reader and its panels."""
