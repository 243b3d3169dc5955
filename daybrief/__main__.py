from daybrief.cli import main

main()
