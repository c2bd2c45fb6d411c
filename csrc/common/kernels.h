// Every kernel. A device includes this, and gives it a team.
#pragma once

#include "common/backend.h"
#include "common/kernels/attend.h"
#include "common/kernels/choose.h"
#include "common/kernels/draws.h"
#include "common/kernels/encode.h"
#include "common/kernels/linear.h"
#include "common/kernels/receive.h"
#include "common/kernels/rows.h"
#include "common/kernels/send.h"
#include "common/kernels/step.h"
#include "common/kernels/update.h"
