import asyncio
import gc

from tracetui.recording.record.receiver.serving import main

# A request's spans are all alive until it is answered, so looking for garbage among them finds none.
gc.freeze()
gc.set_threshold(50_000)
asyncio.run(main())
