# Installed as source. tests/system/test_library.py builds them against an installed library.
examplesdir = $(docdir)/examples
dist_examples_DATA = %D%/admin.c %D%/consume.c %D%/copy.c %D%/produce.c %D%/plain_client.py
