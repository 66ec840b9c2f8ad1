"""Any labels of any table."""
