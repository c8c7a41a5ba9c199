"""The build of the Hugging Face Space. Run spaces/publish.py."""
