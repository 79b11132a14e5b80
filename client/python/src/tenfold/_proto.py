"""The messages of tensor_service.proto, typed by the generated _proto.pyi.

They are made from its descriptor. protoc's Python output would refuse every protobuf runtime
older than the one that built the package.
"""

from importlib.resources import files

from google.protobuf import descriptor_pb2, message_factory

_descriptors = files(__package__).joinpath("_proto.binpb").read_bytes()
_classes = message_factory.GetMessages(
    descriptor_pb2.FileDescriptorSet.FromString(_descriptors).file
)
globals().update({message.DESCRIPTOR.name: message for message in _classes.values()})
DESCRIPTOR = _classes["tenfold.v1.TensorInfo"].DESCRIPTOR.file
