"""All that crosses to the command line or is kept between runs. Generated from src/contract."""
