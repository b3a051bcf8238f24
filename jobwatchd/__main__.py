from jobwatchd.cli.main import main

main()
