#pragma once

#include "compat/translation.hpp"

namespace mayfly::compat::sandboxfusion {

/// Answers /submit for a CommonOJDataset whose tests come with the request. They run as one grade.
[[nodiscard]] Expected<Response> submit(Service& service, Exchange& exchange);

}  // namespace mayfly::compat::sandboxfusion
