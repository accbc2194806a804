kapasite_add_suite(model_fields fields.c)
