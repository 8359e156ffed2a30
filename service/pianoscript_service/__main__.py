from pianoscript_service.cli.main import main

raise SystemExit(main())
