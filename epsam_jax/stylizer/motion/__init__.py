"""Video as a moving painting: key frames are painted, and their paint is carried along the optical flow.

Its modules import OpenCV, which is in the `video` extra.
"""
