"""Extracts sanitised HTML and plain text from markup."""

import warnings

# Importing trafilatura warns that its downloader, which is not used here, lacks a library.
warnings.filterwarnings("ignore", "SOCKS support in urllib3")
