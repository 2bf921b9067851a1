from frl_cli.cli.main import main

main()
