kapasite_add_suite(fit_routes routes.c)
kapasite_add_suite(fit_handle handle.c)
