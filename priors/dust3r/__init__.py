"""DUSt3R (Wang et al., CVPR 2024): two photos to a point for each of their pixels."""
