"""The entry point of the readers' fuzzer."""
