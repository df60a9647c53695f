"""Videos to photos, through PyAV."""
