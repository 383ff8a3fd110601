from .autodiff import Tensor as Tensor
from .autodiff import operation as operation
from .autodiff import value_and_gradient as value_and_gradient
