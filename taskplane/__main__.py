from taskplane.cli.app import main

main()
