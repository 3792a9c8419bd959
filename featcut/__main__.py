from featcut.cli import main

main()
