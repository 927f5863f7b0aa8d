"""The manifests in this folder are installed with the package."""
