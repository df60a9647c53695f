"""The exports of scanning apps and RGB-D data sets, one reader each."""
