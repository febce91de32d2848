from debriefd.cli import main

main()
