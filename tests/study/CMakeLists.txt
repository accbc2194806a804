kapasite_add_suite(study questions.c fake_engine.c)
kapasite_link_internals(test_study)
