import javax.accessibility.AccessibilityProvider;

/**
 * Loads the ATK wrapper if this JVM can, and otherwise lets the app run without it. java.rs says why.
 *
 * The class file is committed, so that building needs no JDK. Make it with: javac --release 9 -g:none *.java
 */
public final class DeskgloveAtkProvider extends AccessibilityProvider {
    @Override
    public String getName() {
        return "java.lang.Object";
    }

    @Override
    public void activate() {
        try {
            // The wrapper needs this module only after it has started its native half, which would then run alone.
            Class.forName("java.lang.management.ManagementFactory");
            Class.forName("org.GNOME.Accessibility.AtkWrapper").getConstructor().newInstance();
        } catch (Throwable unsuitable) {
            // The wrapper's native library, or a module that it needs, is missing from this JVM.
        }
    }
}
