kapasite_add_script(layout.includes check_includes.py)
kapasite_add_script(layout.checker test_check_includes.py)
